# Copy this to .github/workflows/ecu.yml. It expects the tests in ecu-tests/, and the address of
# hardloop's repository in the variable HARDLOOP_REPOSITORY.
name: ECU tests
on: [push, pull_request]

jobs:
  ecu:
    runs-on: ubuntu-24.04
    # The compilers come from this image, whatever the runner has.
    container: rust:1.95-trixie
    steps:
      - uses: actions/checkout@v4
      - name: Install hardloop
        run: cargo install --locked --git "${{ vars.HARDLOOP_REPOSITORY }}"
      - name: Test
        run: hardloop test ecu-tests/abs ecu-tests/skyhook --junit junit.xml --html report.html --record recordings
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: ecu-tests
          path: |
            junit.xml
            report.html
            recordings

  # GitHub's runners promise no CAN in their kernel. This job is for a runner of your own, with
  # hardloop installed and `hardloop-vcan@vcan0` enabled. Put its label in the variable BENCH_RUNNER.
  bench:
    # A stranger's pull request must not run on your computer.
    if: vars.BENCH_RUNNER != '' && github.event_name == 'push'
    runs-on: ${{ vars.BENCH_RUNNER }}
    steps:
      - uses: actions/checkout@v4
      # Only a run that lost its timing or its frames is tried again, never one that failed.
      - name: Test
        run: hardloop test ecu-tests/on-vcan.toml --retries 3 --junit junit.xml --html report.html --record recordings
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: bench-tests
          path: |
            junit.xml
            report.html
            recordings
