"""Telling `spacy package` about packages that it cannot find from the names in a config."""

from collections.abc import Iterable

from spacy.language import Language


def require(nlp: Language, packages: Iterable[str]) -> None:
    """List the packages in the pipeline's `meta`, from which `spacy package` takes them."""
    for package in packages:
        listed = nlp.meta.get("requirements", [])
        if not any(requirement.startswith(package) for requirement in listed):
            nlp.meta["requirements"] = [*listed, package]
