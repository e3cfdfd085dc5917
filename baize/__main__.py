from baize.cli import main

main(prog_name="baize")
