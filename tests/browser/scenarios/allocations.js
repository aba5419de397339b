// A task in an allocation of a real Slurm, whose output only its node can see.

export default async function ({ page, link, shell, card, shows }) {
  await shell("drover engine add slurm --name site --time 1h");
  await page.goto(link);
  await shows(card("Allocations"), "No allocation is held");
  await shell("drover submit --name far --cpus 2 --output /tmp/far.out -- sh -c 'hostname; exec sleep 600'");
  await shows(card("Allocations"), /site.*running.*2 CPUs.*1h.*left/);
  await shows(card("Workers"), /node\d.*busy/);
  await card("Running jobs").getByRole("link", { name: "far" }).click();
  await shows(card("Output").locator("pre"), /^node\d/);
}
