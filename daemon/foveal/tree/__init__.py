"""The space-tessellation tree: mathematics on arrays, with no files, sockets or clocks."""

from foveal.tree.settings import TreeSettings
from foveal.tree.tree import Node, Tree, View, warm_up

__all__ = ["Node", "Tree", "TreeSettings", "View", "warm_up"]
