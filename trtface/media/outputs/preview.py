"""A window for each source. It is Tk's, because the OpenCV that pip installs for us has none."""

from typing import Any

import cv2
import numpy as np

from trtface.errors import TrtfaceError
from trtface.geometry.passes import resize, scale_size, scale_to_fit, size_of


class Preview:
    """Closing a window, or pressing Q or Escape in it, stops the run as Ctrl-C does."""

    def __init__(self) -> None:
        try:
            import tkinter
        except ImportError as error:
            raise TrtfaceError("A preview needs Tk.", "Install it: `sudo apt install python3-tk`.") from error
        try:
            self._root = tkinter.Tk()
        except tkinter.TclError as error:
            raise TrtfaceError(
                f"A preview needs a display ({error}).", "Set DISPLAY, or write a file with -o."
            ) from error
        self._root.withdraw()
        self._tk, self.closed = tkinter, False
        self._pictures: dict[object, Any] = {}
        self._screen = (self._root.winfo_screenwidth() * 9 // 10, self._root.winfo_screenheight() * 8 // 10)

    def show(self, window: object, title: str, image: np.ndarray) -> None:
        if window not in self._pictures:
            top, picture = self._tk.Toplevel(self._root), self._tk.PhotoImage(master=self._root)
            self._tk.Label(top, image=picture).pack()
            top.protocol("WM_DELETE_WINDOW", self._stop)
            for key in ("q", "<Escape>"):
                top.bind(key, self._stop)
            self._pictures[window] = top, picture
        top, picture = self._pictures[window]
        size = scale_size(size_of(image), scale_to_fit(size_of(image), self._screen))
        top.title(title)
        picture.configure(data=cv2.imencode(".ppm", resize(image, size))[1].tobytes(), width=size[0], height=size[1])
        self._root.update()

    def wait(self) -> None:
        """So that a photo can be looked at."""
        while self._pictures and not self.closed:
            self._root.after(50, self._root.quit)
            self._root.mainloop()

    def close(self) -> None:
        self._root.destroy()

    def _stop(self, *_: object) -> None:
        self.closed = True
