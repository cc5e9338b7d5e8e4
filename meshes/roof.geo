// Case 2 of ISO 10211, in millimetres: an aluminium profile bridges the insulation of a roof.
SetFactory("OpenCASCADE");
Rectangle(1) = {0, 41.5, 0, 500, 6};
Rectangle(2) = {0, 36.5, 0, 15, 5};
Rectangle(3) = {0, 0, 0, 500, 1.5};
Rectangle(4) = {0, 0, 0, 1.5, 36.5};
Rectangle(5) = {0, 35, 0, 15, 1.5};
BooleanUnion(6) = {Surface{3}; Delete;}{Surface{4, 5}; Delete;};
Rectangle(7) = {0, 0, 0, 500, 41.5};
BooleanDifference(8) = {Surface{7}; Delete;}{Surface{2, 6};};
Coherence;

Physical Surface("concrete") = {1};
Physical Surface("wood") = {2};
Physical Surface("aluminium") = {6};
Physical Surface("insulation") = {8};
Physical Curve("inside") = Curve In BoundingBox{-1, -0.1, -1, 501, 0.1, 1};
Physical Curve("outside") = Curve In BoundingBox{-1, 47.4, -1, 501, 47.6, 1};

Mesh.MeshSizeMax = 20;
