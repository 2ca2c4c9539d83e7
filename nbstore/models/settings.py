"""The choices that a model file records."""

import math
from typing import NamedTuple

from nbstore.models.adaptive import Adaptive
from nbstore.models.base import Model
from nbstore.models.textbook import Textbook


class Settings(NamedTuple):
    model: str
    k: float
    ham_threshold: float | None
    spam_threshold: float | None
    """Scores. None stands for the model's default, so that a later release can improve it."""
    tokenizer: int

    def build(self) -> Model:
        """The model that they describe. Raises ValueError if they describe none."""
        if self.model not in ("adaptive", "textbook"):
            raise ValueError(f"no model is called {self.model!r}; choose adaptive or textbook")
        if not 0 < self.k < 1e300:
            raise ValueError("k must be a finite number above 0")
        model: Model = Textbook(self.k) if self.model == "textbook" else Adaptive()
        if self.ham_threshold is not None:
            model.ham_threshold = self.ham_threshold
        if self.spam_threshold is not None:
            model.spam_threshold = self.spam_threshold
        if not -math.inf < model.ham_threshold <= model.spam_threshold < math.inf:
            raise ValueError(
                f"the ham threshold ({model.ham_threshold:g}) must be finite"
                f" and not above the spam threshold ({model.spam_threshold:g})"
            )
        if model.spam_threshold < 0:
            raise ValueError("a spam threshold below 0 would call mail spam that is likelier ham")
        return model
