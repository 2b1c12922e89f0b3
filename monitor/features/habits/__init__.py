"""What a model remembers of each account, and how it counts time.

These records form no cycles, so they are `gc=False`: smaller, and no work for the collector.
"""
