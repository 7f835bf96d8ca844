"""The figures of both papers. Each script has ``compute``, ``draw`` and perhaps ``claims``."""
