"""The `overwrite_ents` setting of the components that write `doc.ents`."""

from ..sources.validity.reads_and_writes import is_entity_model
from .source_defaults import SourceDefaults


class OverwritesEntities(SourceDefaults):
    _overwrite_ents: bool | None = None

    @property
    def overwrite_ents(self) -> bool | None:
        """Which earlier entities give way to ours: all if True, none if False, else a model's."""
        return self._overwrite_ents

    @overwrite_ents.setter
    def overwrite_ents(self, value: bool | None) -> None:
        self._overwrite_ents = value
        self._keep_in_config("overwrite_ents", value)

    def _migrate(self, version: int) -> None:
        """Keep the answers of a pipeline in formats 1 and 2, where no entity ever gave way."""
        if version >= 3 or self.overwrite_ents is not None:
            return
        nlp, earlier = self.calibration.inputs_of_source.earlier_components()
        if any(is_entity_model(nlp, name) for name in earlier):
            self.overwrite_ents = False
