import numpy as np
from regot.geometry.cloud import Cloud

def read(path):
    head, body = path.read_bytes().split(b"end_header\n", 1)
    lines = [l.split() for l in head.decode().split("element face")[0].splitlines()]
    n = next(int(l[2]) for l in lines if l[:2] == ["element", "vertex"])
    if b"ascii" in head:
        return Cloud(np.loadtxt(body.splitlines()[:n])[:, :3], name=str(path))
    rows = np.frombuffer(body, [(l[2], {"float": "f4", "double": "f8", "uchar": "u1"}[l[1]]) for l in lines if l[0] == "property"], n)
    return Cloud(np.column_stack([rows[a] for a in "xyz" if a in rows.dtype.names]), name=str(path))

def write(path, cloud):
    head = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(cloud)}\n" + "".join(f"property double {a}\n" for a in "xyz"[:cloud.dim])
    path.write_bytes((head + "end_header\n").encode() + cloud.points.tobytes())
