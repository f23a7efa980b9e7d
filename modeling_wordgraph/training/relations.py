"""Compares the relation names of two treebanks, so that a fine-tuned model writes those of one."""

UNIVERSAL = frozenset(
    """acl advcl advmod amod appos aux case cc ccomp clf compound conj cop csubj dep det discourse dislocated expl fixed
    flat goeswith iobj list mark nmod nsubj nummod obj obl orphan parataxis punct reparandum root vocative xcomp
    """.split()  # noqa: SIM905
)


def respelled(old: list[str], new: list[str]) -> list[str]:
    """`old`, in which a name that `new` has in another case, as "root" is "ROOT", is spelled as there."""
    spellings = {name.lower(): name for name in new if name not in old}
    return [name if name in new else spellings.pop(name.lower(), name) for name in old]


def are_different_schemes(old: list[str], new: list[str]) -> bool:
    """Whether `new` brings names from another scheme, rather than more names from the same one."""
    before, after = ({name.lower().partition(":")[0] for name in names} for names in (old, new))
    if after <= before or before <= after or before | after <= UNIVERSAL:
        return False
    return before <= UNIVERSAL or after <= UNIVERSAL or len(after - before) > len(after) / 4
