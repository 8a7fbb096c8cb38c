"""Programs from conda-forge, installed once into the cache."""

from support.cache import cached, run


def conda_environment(name, *packages):
    """The `bin` folder of an environment that holds `packages`, each pinned as `name=version`."""

    def build(folder):
        only_conda_forge = ["--override-channels", "--channel", "conda-forge"]
        run("micromamba", "create", "--yes", "--quiet", "--prefix", folder / "env", *only_conda_forge, *packages)

    return cached(name, " ".join(packages), build) / "env" / "bin"
