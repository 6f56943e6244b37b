"""What an Open3D user would write in place of each command: `open3d_script.py COMMAND ARG...`."""

import json
import sys

import numpy as np

from regot.compute.libraries import open3d

o3d = open3d()
registration = o3d.pipelines.registration


def thinned(cloud, voxel: float):
    cloud = cloud.voxel_down_sample(voxel)
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamHybrid(radius=2.5 * voxel, max_nn=30))
    return cloud


def register(clouds, voxel: float) -> np.ndarray:
    """Features and RANSAC at the voxel size given, then point-to-plane ICP at half of it."""
    o3d.utility.random.seed(0)
    fine = [thinned(cloud, voxel / 2) for cloud in clouds]
    coarse = [thinned(cloud, voxel) for cloud in fine]
    for cloud in coarse:
        cloud.orient_normals_towards_camera_location(cloud.get_center())
    wide = o3d.geometry.KDTreeSearchParamHybrid(radius=5 * voxel, max_nn=100)
    start = registration.registration_ransac_based_on_feature_matching(
        *coarse,
        *(registration.compute_fpfh_feature(cloud, wide) for cloud in coarse),
        mutual_filter=True,
        max_correspondence_distance=1.5 * voxel,
        checkers=[
            registration.CorrespondenceCheckerBasedOnEdgeLength(),
            registration.CorrespondenceCheckerBasedOnDistance(1.5 * voxel),
        ],
    )
    plane = registration.TransformationEstimationPointToPlane()
    return registration.registration_icp(
        *fine, voxel / 2, start.transformation, plane
    ).transformation


def align(source: str, target: str, size: str) -> None:
    pose = register(map(o3d.io.read_point_cloud, (source, target)), float(size))
    print(json.dumps({"transform": pose.tolist()}))


def evaluate(source: str, target: str, matrix: str, reach: str) -> None:
    clouds = map(o3d.io.read_point_cloud, (source, target))
    print(registration.evaluate_registration(*clouds, float(reach), np.loadtxt(matrix)))


def apply(matrix: str, source: str, output: str) -> None:
    o3d.io.write_point_cloud(output, o3d.io.read_point_cloud(source).transform(np.loadtxt(matrix)))


def info(path: str) -> None:
    cloud = o3d.io.read_point_cloud(path)
    print(cloud, cloud.get_axis_aligned_bounding_box())


if __name__ == "__main__":
    {job.__name__: job for job in (align, evaluate, apply, info)}[sys.argv[1]](*sys.argv[2:])
