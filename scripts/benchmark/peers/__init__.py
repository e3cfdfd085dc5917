"""The workload in other frameworks. Each module runs in a virtual environment of its own."""
