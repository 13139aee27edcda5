from tfgan_restart.cli import main

main(prog_name="tfgan-restart")
