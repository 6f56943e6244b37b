def open_text(path):
    return open(path, encoding="utf-8-sig", errors="surrogateescape")
