"""Reading, converting and editing data files."""

import os

# When NumPy loads, the threads of its OpenBLAS wait for work by keeping every core busy for a while. This
# makes them sleep sooner, and leaves their number as it is.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
