import gymnasium as gym

from kancil.cli.printing import print_table


def listing() -> None:
    """List the environments, built-in mazes, agents and components."""
    from gymnasium.envs.registration import load_env_creator

    from kancil.agents import AGENTS
    from kancil.components import COMPONENTS
    from kancil.envs import BUILT_IN_MAZES

    ours = [spec for spec in gym.registry.values() if spec.namespace == "kancil"]
    rows = [(spec.id, _headline(load_env_creator(str(spec.entry_point)))) for spec in ours]
    print_table(["Environment", "What it is"], rows, left=2)
    print(f"\nBuilt-in mazes: {', '.join(BUILT_IN_MAZES)}")
    print("ENV may also be a maze file, any Gymnasium id such as Taxi-v4, or your own file.py.\n")
    agents = [
        (name, _headline(cls), ", ".join(cls.setting_names()[2:])) for name, cls in AGENTS.items()
    ]
    print_table(["Agent", "What it is", "Settings, for --set"], agents, left=3)
    print()
    roles = [
        (
            name,
            f"clone:{name}" if entry.policy else "",
            f"fitted-q:{name}" if entry.value else "",
            f"features={name}" if entry.features else "",
        )
        for name, entry in COMPONENTS.items()
    ]
    header = ["Component", "Policy (--agent)", "Value function (--agent)", "Features (--set)"]
    print_table(header, roles, left=4)


def _headline(documented: object) -> str:
    first_line = (documented.__doc__ or "").strip().partition("\n")[0].split("`: ")[-1]
    return first_line[:1].upper() + first_line[1:]
