"""Find one plugin, check its settings and its hooks, and start it. A mendable fault is a ConfigError."""

import os
import sys
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType

import msgspec
import pluggy

from nbfilter.config.plugins import Plugins
from nbfilter.config.section import Section
from nbfilter.errors import ConfigError
from nbfilter.hooks.api import Hooks

GROUP = "nbfilter.plugins"


def load(name: str, config: Plugins) -> dict[str, pluggy.HookCaller]:
    """The hooks that it implements. It has a manager to itself, so that its failure is its own."""
    module = _module(name, config.folder)
    if not hasattr(module, "Plugin"):
        raise ConfigError("it has no class named Plugin")
    shape = getattr(module, "Settings", Section)
    if not issubclass(shape, Section):
        raise ConfigError("its Settings must be a subclass of Section")
    try:
        settings = msgspec.convert(config.settings.get(name, {}), shape)
    except msgspec.ValidationError as error:
        raise ConfigError(f"in [plugins.settings.{name}]: {error}") from error
    manager = pluggy.PluginManager("nbfilter")
    manager.add_hookspecs(Hooks)
    manager.register(module.Plugin() if shape is Section else module.Plugin(settings), name)
    manager.check_pending()
    return {hook: caller for hook, caller in vars(manager.hook).items() if caller.get_hookimpls()}


def _module(name: str, folder: str | None) -> ModuleType:
    if folder and name.isidentifier() and os.path.isfile(path := os.path.join(folder, f"{name}.py")):
        spec = spec_from_file_location(f"nbfilter_folder_plugin_{name}", path)
        assert spec and spec.loader
        # Annotations are resolved through sys.modules.
        module = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
    installed = entry_points(group=GROUP)
    if name not in installed.names:
        nor = f", and there is no {name}.py in {folder}" if folder else ""
        raise ConfigError(f"it is not among those installed ({', '.join(sorted(installed.names))}){nor}")
    loaded: ModuleType = installed[name].load()
    return loaded
