// `ast` has expressions interpreted, since the page's policy forbids eval.
const options = { config, renderer: "svg", actions: false, ast: true };
const drawings = new WeakMap();

async function draw(place) {
  const width = place.clientWidth;
  const spec = { ...JSON.parse(place.dataset.spec), width, autosize: "fit" };
  drawings.get(place)?.finalize();
  drawings.set(place, await vegaEmbed(place, spec, options));
  place.dataset.drawn = width;
}

async function drawAll() {
  for (const place of document.querySelectorAll(".chart")) {
    if (place.clientWidth && place.dataset.drawn !== `${place.clientWidth}`) await draw(place);
  }
}

// One drawing at a time, so that a quick second choice cannot overtake the first.
let queue = Promise.resolve();
const later = (job) => (queue = queue.then(job).catch(console.error));

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

for (const chooser of document.querySelectorAll(".chooser")) {
  const menu = chooser.querySelector("select");
  const chosen = chooser.querySelector(".chosen");
  let markup;
  menu.addEventListener("change", () =>
    later(async () => {
      markup ??= await unpack(chooser.dataset.options);
      chosen.querySelectorAll(".chart").forEach((place) => drawings.get(place)?.finalize());
      chosen.innerHTML = markup[menu.selectedIndex]; // escaped when the page was written
      await drawAll();
    }),
  );
}

addEventListener("resize", () => later(drawAll));
later(drawAll);
