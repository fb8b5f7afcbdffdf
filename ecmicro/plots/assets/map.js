// Users' text reaches the page only through textContent, never as markup.
function element(tag, text, parent) {
  const made = document.createElement(tag);
  made.textContent = text;
  return parent ? parent.appendChild(made) : made;
}

function decodeRings(data) {
  const rings = data.facts.Area.map(() => []);
  let lon = 0, lat = 0, next = 0;
  data.ringLengths.forEach((length, ring) => {
    const vertices = [];
    for (let vertex = 0; vertex < length; vertex++) {
      lon += data.moves[next++];
      lat += data.moves[next++];
      vertices.push([lat * data.step, lon * data.step]);
    }
    rings[data.ringAreas[ring]].push(vertices);
  });
  return rings;
}

function factsTable(facts, area) {
  const table = element("table", "");
  table.className = "facts";
  for (const [name, values] of Object.entries(facts)) {
    if (values[area] === "") continue;
    const row = element("tr", "", table);
    element("th", name, row);
    element("td", values[area], row);
  }
  return table;
}

function fillLegend(box, layer) {
  box.replaceChildren(element("b", layer.title));
  layer.names.forEach((name, position) => {
    const row = element("div", "", box);
    element("i", "", row).style.background = layer.colours[position];
    element("span", name, row);
  });
}

function drawAreas(map, basemap, data) {
  document.title = data.title;
  document.querySelector(".offline").remove();
  const shapes = decodeRings(data).map((rings, area) => {
    const shape = rings[0].length === 1 ? L.circleMarker(rings[0][0], { radius: 4 }) : L.polygon(rings);
    shape.area = area;
    return shape;
  });
  const areas = L.featureGroup(shapes);
  map.fitBounds(areas.getBounds(), { padding: [20, 20] });
  areas.addTo(map).bindTooltip((shape) => factsTable(data.facts, shape.area), { sticky: true, opacity: 1 });

  const box = L.DomUtil.create("div", "legend");
  const legend = L.control({ position: "bottomright" });
  legend.onAdd = () => box;
  legend.addTo(map);

  let shown = data.layers[0];
  function paint() {
    const fillOpacity = !shown.classes ? 0 : map.hasLayer(basemap) ? 0.65 : 1;
    const edge = { color: "#fff", weight: 0.4, opacity: shapes.length > 3000 ? 0.25 : 0.6, fillOpacity };
    for (const shape of shapes) {
      shape.setStyle({ ...edge, fillColor: shown.classes ? shown.colours[shown.classes[shape.area]] : "#fff" });
    }
    fillLegend(box, shown);
  }

  const choices = {};
  for (const layer of data.layers) {
    const drawn = layer.url ? L.imageOverlay(layer.url, layer.bounds, { pane: "tilePane", zIndex: 5 }) : L.layerGroup();
    drawn.on("add", () => { shown = layer; paint(); });
    choices[element("span", layer.title).innerHTML] = drawn;
  }
  Object.values(choices)[0].addTo(map);
  map.on("overlayadd overlayremove", paint);
  L.control.layers(choices, { "Street map (loads from the web)": basemap }, { collapsed: false }).addTo(map);
}
