"""The ways to train a source. To add one, subclass `Recipe` in a new file and list it here."""

from .few_shot import FewShotRecipe
from .few_shot_tagger import FewShotTaggerRecipe
from .network import NetworkRecipe
from .protocol import Recipe

# The first recipe that accepts a dataset or a config gets it. The last one accepts them all.
RECIPES: tuple[type[Recipe], ...] = (FewShotRecipe, FewShotTaggerRecipe, NetworkRecipe)
