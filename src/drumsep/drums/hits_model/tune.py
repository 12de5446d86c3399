O: dict = {}


def o(name, default):  # type: ignore[no-untyped-def]
    return O.get(name, default)
