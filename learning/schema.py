"""Which tables this package needs, without importing what creates them."""

from hive.database import Schema

SCHEMA = Schema("learning.migrations", 2)
