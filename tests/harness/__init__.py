from pathlib import Path

ROOT = Path(__file__).parents[2]
STANDINS, STATES = ROOT / "tests/standins", ROOT / "tests/states"
