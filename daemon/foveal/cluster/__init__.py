"""The pattern index on Ray. See docs/cluster.md.

link       the daemon's side; it imports nothing of Ray
driver     a process of its own that talks to Ray, since Ray ends a process that loses its head
node       keeps the shard on one node alive and stocked
placement  which node serves which segment
shard      the actor on each node
messages   what passes between them
"""

from foveal.cluster.link import Cluster
from foveal.cluster.messages import Interrupted, Order

__all__ = ["Cluster", "Interrupted", "Order"]
