// Plotly reads markup in its labels, so none of them holds a user's text.

import { h } from "./dom.js";

const BUTTONS = [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d"]];
let loading;

function plotly() {
  loading ??= new Promise((done, failed) => {
    const onerror = () => {
      loading = null;
      failed(new Error("The charts cannot be loaded."));
    };
    document.head.append(h("script", { src: "plotly.js", onload: () => done(window.Plotly), onerror }));
  });
  return loading;
}

export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** Returns a chart. `onZoom` is given the two ends that the reader chose, as the axis names them. */
export function chart(name, signal, onZoom) {
  const figure = h("div", { class: "chart", role: "figure", "aria-label": name, hidden: true });
  let isListening = false;
  signal.addEventListener("abort", () => window.Plotly?.purge(figure));
  figure.draw = async (traces, { xaxis, yaxis, ...layout }) => {
    const library = await plotly();
    if (signal.aborted) return;
    figure.hidden = false;
    const axis = { gridcolor: colour("line"), zeroline: false, automargin: true };
    const look = {
      height: 280,
      margin: { l: 10, r: 10, t: 30, b: 10 },
      paper_bgcolor: colour("card"),
      plot_bgcolor: colour("card"),
      font: { color: colour("ink"), family: "system-ui, sans-serif" },
      hovermode: "x unified",
      legend: { orientation: "h", y: -0.25 },
      xaxis: { ...axis, type: "date", ...xaxis },
      yaxis: { ...axis, rangemode: "tozero", fixedrange: true, ...yaxis },
    };
    const options = { responsive: true, displaylogo: false, modeBarButtons: BUTTONS, showTips: false };
    await library.react(figure, traces, { ...look, ...layout }, options);
    if (onZoom && !isListening) {
      figure.on("plotly_relayout", (change) => {
        if (change["xaxis.range[0]"]) onZoom(change["xaxis.range[0]"], change["xaxis.range[1]"]);
      });
    }
    isListening = true;
  };
  return figure;
}
