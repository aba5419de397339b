/** @import { Child } from "./dom.js" */
import { h, render } from "./dom.js";

/**
 * Escape closes it too. The first button has the focus.
 * @param {string} title
 * @param {Child} content
 * @param {{name: string, isDangerous?: boolean}[]} buttons
 * @returns {Promise<string>} the name of the button that was pressed, or nothing
 */
export function openDialog(title, content, buttons) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.setAttribute("aria-label", title);
  render(dialog, h("dialog", {}, h("h2", {}, title), content,
    h("div.actions", {}, buttons.map(({ name, isDangerous }) =>
      h(isDangerous ? "button.danger" : "button", { onclick: () => dialog.close(name) }, name)))).children);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
}
