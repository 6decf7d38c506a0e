"""The list of packages. pyproject.toml can search for packages or rename one, but not both."""

from setuptools import find_namespace_packages, setup

setup(
    packages=[*find_namespace_packages(include=["nbfilter*"], exclude=["*.__pycache__"]), "nbfilter_plugins"],
    package_dir={"nbfilter": "nbfilter", "nbfilter_plugins": "plugins"},
)
