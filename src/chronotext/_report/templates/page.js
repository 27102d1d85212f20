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

// A table that is wider than the screen says so, and can be scrolled from the keyboard.
function markWideTables() {
  for (const scroller of document.querySelectorAll(".scroll")) {
    const isWide = scroller.scrollWidth > scroller.clientWidth + 1;
    scroller.parentElement.classList.toggle("wide", isWide);
    scroller.tabIndex = isWide ? 0 : -1;
  }
}

async function drawAll() {
  markWideTables();
  for (const place of document.querySelectorAll(".chart")) {
    const isShown = place.clientWidth && !place.closest("details:not([open])");
    if (isShown && place.dataset.drawn !== `${place.clientWidth}`) await draw(place);
  }
}

// One drawing at a time, so that a quick second choice cannot overtake the first.
let queue = Promise.resolve();
const later = (job) => (queue = queue.then(job).catch(console.error));

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function setUpChooser(chooser) {
  const menu = chooser.querySelector("select");
  const search = chooser.querySelector("input");
  const status = chooser.querySelector("output");
  const chosen = chooser.querySelector(".chosen");
  const all = [...menu.options];
  let shown = all[0];
  let markup;

  function show(option) {
    if (option === shown) return;
    shown = option;
    option.selected = true;
    // The address keeps the choice, for a reload or a link.
    history.replaceState(null, "", `#${new URLSearchParams({ label: option.value })}`);
    later(async () => {
      markup ??= await unpack(chooser.dataset.options);
      if (option !== shown) return;
      // A shorter label must not pull the rest of the page up under the reader.
      const { top, height } = chosen.getBoundingClientRect();
      chosen.style.minHeight = `${Math.max(Math.min(height, innerHeight - top), 0)}px`;
      chosen.querySelectorAll(".chart").forEach((place) => drawings.get(place)?.finalize());
      chosen.innerHTML = markup[all.indexOf(option)]; // escaped when the page was written
      await drawAll();
    });
  }

  menu.addEventListener("change", () => show(menu.selectedOptions[0]));
  search.addEventListener("input", () => {
    const wanted = search.value.trim().toLocaleLowerCase();
    const matches = all.filter((option) => option.value.toLocaleLowerCase().includes(wanted));
    const exact = matches.find((option) => option.value.toLocaleLowerCase() === wanted);
    status.value = !wanted ? "" : matches.length ? `${matches.length} of ${all.length}` : "No label matches.";
    menu.replaceChildren(...(matches.length ? matches : [shown]));
    shown.selected = true;
    if (matches.length) show(exact ?? (matches.includes(shown) ? shown : matches[0]));
  });

  const linked = new URLSearchParams(location.hash.slice(1)).get("label");
  const option = all.find((each) => each.value === linked);
  if (option) {
    chooser.scrollIntoView();
    show(option);
  }
}

document.querySelectorAll(".chooser").forEach(setUpChooser);
addEventListener("resize", () => later(drawAll));
addEventListener("toggle", () => later(drawAll), true);
later(drawAll);
