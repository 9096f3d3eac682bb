"""The storage and the metastore that a Spark runs over."""

from contextlib import ExitStack, contextmanager

from .hive_metastore import HiveMetastore, Postgres
from .storage import S3, Hdfs

STORAGES = {"hdfs": Hdfs, "s3": S3}


@contextmanager
def rig(storage="local", has_hive_metastore=False):
    """Starts them, and gives the arguments for `Spark`."""
    with ExitStack() as stack:
        parts = {}
        if storage != "local":
            parts["storage"] = stack.enter_context(STORAGES[storage]())
        if has_hive_metastore:
            postgres = stack.enter_context(Postgres())
            warehouse = parts["storage"].warehouse if parts else f"file:{postgres.data}/warehouse"
            parts["metastore"] = stack.enter_context(HiveMetastore(postgres, warehouse))
        yield parts
