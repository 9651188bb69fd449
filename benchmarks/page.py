"""`flappy report`: the command's time, the page's size, and its frame rate in Chromium.

Run: python -m benchmarks.page
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import flappy
from benchmarks.common import ROOT, machine

# From the middle of the game, fast enough for each of the browser's frames to show a new step.
_FRAME_RATE = """async () => {
  const scrubber = document.querySelector("#games .scrubber");
  scrubber.value = scrubber.max / 2;
  scrubber.dispatchEvent(new Event("input"));
  document.querySelector("#games .speed").value = 8;
  document.querySelector("#games .play").click();
  const frame = () => new Promise(requestAnimationFrame);
  const began = await frame();
  for (let count = 1; count < 240; count++) await frame();
  return 240_000 / ((await frame()) - began);
}"""


def measure(name: str, runs: Path, page: Path) -> None:
    command = [sys.executable, "-m", "flappy", "report", str(runs), "--output", str(page)]
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    seconds = time.perf_counter() - began
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(page.as_uri())
        player = tab.locator('#games .player[aria-busy="false"]')
        player.scroll_into_view_if_needed()
        rate = tab.evaluate(_FRAME_RATE)
        frames = int(player.locator(".scrubber").get_attribute("max") or 0)
    size = page.stat().st_size / 1e6
    print(f"{name}: {seconds:.1f} s, {size:.2f} MB, {frames:,} steps on course 0, {rate:.0f} fps")


def main() -> None:
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for seed in range(10):
            for algo in ("ga", "cma"):
                config = flappy.configure(seed=seed, algo=algo, gif_seconds=0)
                flappy.train(config, folder / f"runs/{algo}_{seed}", progress=False)
        measure("a default run", folder / "runs/ga_0", folder / "one.html")
        measure("twenty runs", folder / "runs", folder / "twenty.html")
        measure("a long Snake", ROOT / "benchmarks/champions/snake_lanes.pt", folder / "snake.html")


if __name__ == "__main__":
    main()
