<?xml version="1.0"?>
<package format="3">
  <name>PACKAGE_NAME</name>
  <version>0.0.0</version>
  <description>The message types that ddcrp_proposals_ros uses, for machines without the real package.</description>
  <maintainer email="maintainers@example.com">The ddcrp_proposals_ros contributors</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <depend>geometry_msgs</depend>
  <depend>std_msgs</depend>
  <exec_depend>rosidl_default_runtime</exec_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
