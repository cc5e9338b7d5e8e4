// Half the section through a ball of 50 mm, to be revolved about the y axis.
Point(1) = {0, 0, 0}; Point(2) = {0, -25, 0}; Point(3) = {25, 0, 0}; Point(4) = {0, 25, 0};
Circle(1) = {2, 1, 3}; Circle(2) = {3, 1, 4}; Line(3) = {4, 2};
Curve Loop(1) = {1:3}; Plane Surface(1) = {1};

Physical Surface("steel") = {1};
Physical Curve("skin") = {1, 2};

Mesh.MeshSizeMin = 8;
Mesh.MeshSizeMax = 8;
Mesh.ElementOrder = 3;
