"""What is this? Labels, values and "unknown" from a tree of samples. No files or clocks."""

from foveal.recognition.answering import Verdict
from foveal.recognition.recogniser import NodeView, Recogniser, warm_up
from foveal.recognition.roster import UNKNOWN_LABEL
from foveal.recognition.settings import RecognitionSettings

__all__ = ["UNKNOWN_LABEL", "NodeView", "Recogniser", "RecognitionSettings", "Verdict", "warm_up"]
