const menu = document.getElementById("user");
if (menu) {
  const users = document.querySelectorAll(".user");
  const show = () => users.forEach((user, at) => { user.hidden = at !== menu.selectedIndex; });
  menu.addEventListener("change", show);
  for (const button of document.querySelectorAll("[data-step]")) {
    button.addEventListener("click", () => {
      const next = menu.selectedIndex + Number(button.dataset.step);
      menu.selectedIndex = (next + users.length) % users.length;
      show();
    });
  }
  document.getElementById("menu").hidden = false;
  show();
  // After Back, the browser restores the menu's choice without an event of its own.
  window.addEventListener("pageshow", show);
}
