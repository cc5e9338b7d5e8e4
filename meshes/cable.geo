// The dielectric of a coaxial cable whose core is off centre, in millimetres.
SetFactory("OpenCASCADE");
Circle(1) = {0, 0, 0, 1.5};
Circle(2) = {0.4, 0, 0, 0.45};
Curve Loop(1) = {1}; Curve Loop(2) = {2};
Plane Surface(1) = {1, 2};

Physical Surface("dielectric") = {1};
Physical Curve("screen") = {1};
Physical Curve("core") = {2};

Mesh.MeshSizeFromCurvature = 16;
Mesh.MeshSizeMax = 0.6;
Mesh.ElementOrder = 3;
