"""Records in a DataLoader."""

from typing import Any

from torch.utils.data._utils.collate import default_collate_fn_map


class Drawn(dict[str, Any]):
    """A record that collates into a list of records. As plain dicts, those of a batch would need the same keys."""


default_collate_fn_map[Drawn] = lambda records, *, collate_fn_map=None: list(records)
