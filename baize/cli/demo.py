from pathlib import Path

import click


@click.command()
@click.option("--listen", default="127.0.0.1:8080", show_default=True, metavar="HOST:PORT")
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="baize-demo",
    show_default=True,
    help="Where the demo keeps its configuration and data.",
)
@click.option("--model-url", help="Use a real OpenAI-compatible model, such as https://api.openai.com/v1.")
@click.option("--model-name", help="That model's name. Its key comes from BAIZE_API_KEY.")
def demo(listen: str, folder: Path, model_url: str | None, model_name: str | None) -> None:
    """Try Baize on a sample ticket service. No key is needed."""
    if bool(model_url) != bool(model_name):
        raise click.UsageError("Give --model-url and --model-name together.")

    from baize.demo.stage import run

    model = {"base_url": model_url, "name": model_name} if model_url and model_name else None
    raise SystemExit(run(folder.absolute(), listen, model))
