"""Scratch schemas on the PostgreSQL server that KINTAIL_TEST_DATABASE_URL names, if it names one."""

import os
import uuid

SERVER = os.environ.get("KINTAIL_TEST_DATABASE_URL")


def connect(url=None):
    import psycopg

    return psycopg.connect(url or os.environ["KINTAIL_DATABASE_URL"], autocommit=True)


class Schemas:
    def __init__(self):
        self._connection = connect(SERVER)
        self._made = []

    def fresh(self):
        """The URL of an empty one. Its name is also that of its connections."""
        name = f"kintail_{uuid.uuid4().hex}"
        self._connection.execute(f"CREATE SCHEMA {name}")
        self._made.append(name)
        return f"{SERVER}{'&' if '?' in SERVER else '?'}options=-csearch_path%3D{name}&application_name={name}"

    def close(self):
        with self._connection:
            for name in self._made:
                self._connection.execute(f"DROP SCHEMA {name} CASCADE")
