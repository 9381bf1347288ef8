from testkit.untrained import untrained

__all__ = ["untrained"]
