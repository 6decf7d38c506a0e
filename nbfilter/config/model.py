"""Settings for reading and judging a message."""

from typing import Annotated, Literal

from msgspec import Meta

from nbfilter.config.section import Positive, Probability, Section


class Model(Section, frozen=True):
    """`[model]`"""

    kind: Literal["combined", "multinomial", "bernoulli", "linear"] = "combined"
    smoothing: Annotated[float, Meta(ge=1e-9, le=1e9)] = 1.0
    spam_threshold: Probability = 0.985
    unsure_threshold: Probability = 0.2
    folder_threshold: Probability = 0.7
    shared_classes: bool = False

    def __post_init__(self) -> None:
        if self.unsure_threshold > self.spam_threshold:
            raise ValueError("unsure_threshold must not be above spam_threshold")


class Upstream(Section, frozen=True):
    """`[upstream]`: what sees mail before nbfilter does."""

    filter: Literal["", "rspamd", "spamassassin"] = ""
    authserv_id: Annotated[str, Meta(pattern=r"^[^\s;]*$")] = ""


class ReadingLimits(Section, frozen=True):
    """`[reading]`: past one of these, reading stops and a token says so."""

    text_bytes: Positive = 512 * 1024
    mime_depth: Positive = 20
    mime_parts: Positive = 1000
