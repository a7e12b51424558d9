"""What a failure means: read a tool's output into evidence, then name its kind."""

from ._classify.stages import classify
from ._classify.watch import Watch
from ._model.kinds import Kind
from ._model.values import Evidence, Failure, Rule
from ._readers.exceptions import read_exception
from ._readers.http import read_http
from ._readers.process import read_process

__all__ = [
    "Evidence",
    "Failure",
    "Kind",
    "Rule",
    "Watch",
    "classify",
    "read_exception",
    "read_http",
    "read_process",
]
