// Plays each gallery's paths together, in real time.
for (const [index, gallery] of galleries.entries()) {
  const section = document.getElementById(`replay-${index}`);
  const [button, slider, clock] = ["button", "input", "output"].map((tag) => section.querySelector(tag));
  const paths = gallery.panels.flatMap((panel, source) => panel.paths.map((path) => ({ ...path, source })));
  const end = Math.max(...paths.map((path) => path.times.at(-1)));
  const colour = (source) => data.colours[source % data.colours.length];
  const movers = [];

  section.querySelector(".legend").append(...gallery.panels.map((panel, source) =>
    make("span", {}, make("i", { style: `background: ${colour(source)}` }), panel.label)));
  section.querySelector(".stage").append(...gallery.scene.views.map((view, which) => {
    const [[left, right], [bottom, top]] = view.ranges;
    const scale = 600 / (right - left);
    const place = ([x, y]) => [(x - left) * scale, (top - y) * scale];
    const outlines = view.outlines.map((outline) => make("polyline", { points: outline.map(place).join(" "), stroke: "#8b969e" }));
    const marks = paths.flatMap((path) => {
      const [trail, dot] = [make("polyline", { stroke: colour(path.source), opacity: 0.45 }), make("circle", { r: 4, stroke: colour(path.source) })];
      movers.push({ path, points: path.views[which].map(place), trail, dot });
      return [trail, dot];
    });
    return make("figure", {}, make("figcaption", {}, view.name), make("svg", { viewBox: `0 0 600 ${(top - bottom) * scale}` }, ...outlines, ...marks));
  }));

  function show(time) {
    slider.value = time;
    clock.value = `${time.toFixed(1)} s`;
    for (const { path, points, trail, dot } of movers) {
      const next = path.times.findIndex((at) => at > time);
      const share = (time - path.times[next - 1]) / (path.times[next] - path.times[next - 1]);
      const now = next < 0 ? points.at(-1) : points[next].map((to, axis) => to * share + points[next - 1][axis] * (1 - share));
      trail.setAttribute("points", [...points.slice(0, next < 0 ? undefined : next), now].join(" "));
      dot.setAttribute("transform", `translate(${now})`);
      dot.setAttribute("fill", next < 0 && !path.success ? "#fff" : colour(path.source));
    }
  }

  let frame = null;
  function pause() {
    cancelAnimationFrame(frame);
    [frame, button.textContent] = [null, "Play"];
  }
  button.addEventListener("click", () => {
    if (frame !== null) return pause();
    const start = performance.now() - (Number(slider.value) < end - 0.05 ? 1000 * slider.value : 0);
    const advance = () => {
      const time = Math.min(end, (performance.now() - start) / 1000);
      show(time);
      if (time < end) frame = requestAnimationFrame(advance);
      else pause();
    };
    button.textContent = "Pause";
    advance();
  });
  slider.addEventListener("input", () => {
    pause();
    show(Number(slider.value));
  });
  slider.max = end;
  show(end);
}
