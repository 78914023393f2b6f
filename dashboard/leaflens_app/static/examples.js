export default function ({ data, parentElement, setTriggerValue }) {
  const buttons = data.map(({ title, url }) => {
    const button = Object.assign(document.createElement("button"), { title });
    button.append(Object.assign(new Image(), { src: url, alt: title }));
    button.onclick = () => setTriggerValue("picked", title);
    return button;
  });
  parentElement.querySelector(".strip").replaceChildren(...buttons);
}
