import sys
from pathlib import Path

# benchmarks/ is not installed with the package.
sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
