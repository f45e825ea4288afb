// Loaded before the page is drawn, so that a chosen theme does not flash.
{
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  const otherTheme = () => ((root.dataset.theme ?? systemTheme()) === "dark" ? "light" : "dark");
  try {
    if (localStorage.theme) root.dataset.theme = localStorage.theme;
  } catch {
    // Storage is switched off; the system's theme applies.
  }

  addEventListener("DOMContentLoaded", () => {
    const button = document.getElementById("theme");
    const relabel = () => {
      button.textContent = otherTheme() === "dark" ? "Dark theme" : "Light theme";
      dispatchEvent(new Event("themed"));
    };
    button.hidden = false;
    relabel();
    system.addEventListener("change", relabel);
    button.addEventListener("click", () => {
      const chosen = otherTheme();
      if (chosen === systemTheme()) delete root.dataset.theme;
      else root.dataset.theme = chosen;
      relabel();
      try {
        if (root.dataset.theme) localStorage.theme = chosen;
        else localStorage.removeItem("theme");
      } catch {
        // The choice then lasts for this page only.
      }
    });
  });
}
