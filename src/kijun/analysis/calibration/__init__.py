"""Calibration: how far a judge is from people, and whether that is near enough."""

from kijun.analysis.calibration.acceptance import Verdict
from kijun.analysis.calibration.golden import Golden
from kijun.analysis.calibration.judge import JudgeCalibration, assess, assess_on, disagreements

__all__ = ["Golden", "JudgeCalibration", "Verdict", "assess", "assess_on", "disagreements"]
