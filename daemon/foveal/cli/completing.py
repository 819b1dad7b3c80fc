"""Shell completion."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete foveal's commands.

    \b
    bash, in ~/.bashrc:  eval "$(foveal completion bash)"
    zsh, in ~/.zshrc:    eval "$(foveal completion zsh)"
    fish:                foveal completion fish > ~/.config/fish/completions/foveal.fish
    """
    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(ctx.find_root().command, {}, "foveal", "_FOVEAL_COMPLETE").source())
