"""Camera models, planes, points and boxes. 3D values are in metres, in the camera's optical frame."""
