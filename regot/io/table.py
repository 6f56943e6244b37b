import numpy as np
from regot.geometry.cloud import Cloud

def _load(path):
    lines = [l.replace(",", " ").removeprefix("v ") for l in path.read_text().splitlines()]
    return np.loadtxt([l for l in lines if not l[:1].isalpha() or l[:3] == "nan"], ndmin=2)

def read(path, columns=None):
    return Cloud(_load(path)[:, :3], name=str(path))

def write(path, cloud):
    np.savetxt(path, cloud.points, fmt="%.17g", delimiter="," if path.suffix == ".csv" else " ")

def read_picks(path):
    from pathlib import Path
    return tuple(np.hsplit(_load(Path(path)), 2))
