// Ties a SMART launch to the frame in which it began. Where cookies and web storage are blocked, a frame's
// name is all that lasts through the visit to the authorisation server.

const { destination, secret } = document.body.dataset;
const [, kept = "", name] = /^(?:overread:(\S+) )?(.*)$/s.exec(window.name);

// The EHR's own name for the frame is put back, since its links may aim at it.
window.name = secret ? `overread:${secret} ${name}` : name;
location.replace(destination || `${location.href.split("#")[0]}&frame=${encodeURIComponent(kept)}`);
