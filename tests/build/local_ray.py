"""A Ray cluster that stays on loopback. Run as a program, it prints its address and lasts until its input closes."""

import os
import sys

# The first has every Ray process, and every client, use 127.0.0.1.
ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}

if __name__ == "__main__":
    os.environ.update(ENVIRONMENT)
    import ray
    from ray._private.node import Node

    # Even with the dashboard and usage statistics off, this process asks the clouds' metadata services where it is.
    assert hasattr(Node, "start_api_server")
    Node.start_api_server = lambda *given, **named: None
    cluster = ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=80 << 20)
    print(cluster.address_info["gcs_address"], flush=True)
    sys.stdin.read()
    ray.shutdown()
