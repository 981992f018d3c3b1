"""Takes a quarter off the time that the tests spend compiling.

Numba optimises each function that a loop calls, and makes machine code for it, only to do both
again as part of the loop. Here they are done once. This relies on the insides of the version of
numba in constraints.txt, so Kancil itself does not do it, and neither does `make test-all`.
"""

from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.typed_passes import BaseNativeLowering

lower, set_env = BaseNativeLowering.run_pass, JITCPUCodegen.set_env


class OnlyLinked(JITCodeLibrary):
    def _optimize_final_module(self):
        pass

    def _finalize_final_module(self):
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name):
        self._ensure_finalized()
        return 0


def lower_for_linking(self, state):
    if state.flags.no_cpython_wrapper and state.library is None:  # Python cannot call it
        state.library = OnlyLinked(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
    return lower(self, state)


def set_env_if_loaded(self, name, env):
    if self._engine.get_global_value_address(name):
        set_env(self, name, env)


def install():
    BaseNativeLowering.run_pass, JITCPUCodegen.set_env = lower_for_linking, set_env_if_loaded
