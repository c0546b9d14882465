"""Amounts of money, as people read them."""


def dollars(amount: float) -> str:
    """Less than a cent does not read as free, and a loss has its sign first."""
    size = abs(amount)
    digits = f"{max(size, 0.0001):.4f}".rstrip("0") if 0 < size < 0.01 else f"{size:,.2f}"
    return f"{'-' if amount < 0 else ''}${digits}"
