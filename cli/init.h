#pragma once

namespace ballast {

// Call it first of all, before any thread starts. Undoes what a parent may have done to the
// signals that ballast relies on.
//
// The first process of a container is its init: it inherits every orphan, and a signal that it does
// not handle is dropped. There this returns in a child, while the caller stays behind to bury
// orphans, pass signals on and exit as the child does.
void SettleSignals();

}  // namespace ballast
