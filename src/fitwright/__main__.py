from fitwright.cli import run

run()
